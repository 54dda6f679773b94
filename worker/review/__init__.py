"""Review pages: one set of templates, served live or written as files."""
