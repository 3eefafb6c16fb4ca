"""CDash: its XML, the folder that holds it, and the upload."""
