"""A checkpoint as a folder that stands alone, with its model card."""
