"""The one gate that every stored text passes."""
