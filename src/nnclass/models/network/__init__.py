"""Networks: their inputs, training and fitted form."""
