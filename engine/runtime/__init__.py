"""All that is about speed: the decoder, its cache, devices and precisions."""
