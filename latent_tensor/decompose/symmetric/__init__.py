"""The power method and its relatives: decompositions with one factor for all modes."""
