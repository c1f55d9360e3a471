"""make install and make uninstall, with the manual pages and completions that they derive."""
