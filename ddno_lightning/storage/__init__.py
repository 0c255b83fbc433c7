"""What a run keeps on disk, so that it can be read, shared by ranks and resumed."""
