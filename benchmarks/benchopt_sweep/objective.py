"""benchopt's objective: the gap of least squares, as jaxreg defines it."""

import numpy as np
from benchopt import BaseObjective


class Objective(BaseObjective):
    name = "gap"

    def set_data(self, x, y):
        self.x, self.y, self.gram = x, y, x.T @ x
        self.optimum = np.linalg.solve(self.gram, y @ x)

    def get_objective(self):
        return {"x": self.x, "y": self.y}

    def get_one_result(self):
        return {"weights": np.zeros_like(self.optimum)}

    def evaluate_result(self, weights):
        error = weights - self.optimum
        return {"value": (error @ self.gram @ error) / (self.optimum @ self.gram @ self.optimum)}
