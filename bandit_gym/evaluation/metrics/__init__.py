"""Records what happens in a block's runs, and pools the blocks."""
