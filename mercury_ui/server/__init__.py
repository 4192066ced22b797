"""What the page and the API share: the loaded models, their queue, access, and storage."""
