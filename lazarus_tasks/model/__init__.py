"""The words of the product and the records that carry them."""
