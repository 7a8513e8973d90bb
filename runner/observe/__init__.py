"""Keeping a current picture of the board and the forge, with as few requests as will do."""
