"""The compiled forward pass, backward pass and update. Arrays in, arrays out."""
