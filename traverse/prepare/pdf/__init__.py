"""The bundled PDF text extractor. Its modules need the `pdf` extra."""
