"""The file formats of labelled data. `data.reading` chooses among them."""
