"""What the engine has to say that is no error, such as a fall to a slower path.

The engine never prints. It logs here, and each front end adds a handler. A warning is for every
user; an info, such as the start of a download, is for those who see no progress bar.
"""

import logging

notices = logging.getLogger("engine.notices")
notices.setLevel(logging.INFO)
