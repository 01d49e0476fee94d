"""The Arrow tables that the layers exchange: their types, values and batches."""
