//! Give language models tools, with one typed context that they never see.
