"""Fitted models as pages, plots and other programs' input. Import the module that you need."""
