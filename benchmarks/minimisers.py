"""The minimisers on saddles, on functions of many minima, and on a recurrent network."""

import runpy
from functools import partial
from pathlib import Path

import numpy as np
from scipy import optimize

from benchmarks.timing import timed
from latent_tensor.optimize import continuation, third_order

MONKEY_MINIMUM = -27 / 256


def monkey(size, seed=0):
    """a³ − 3ab² + (a² + b²)² on a random plane, and a bowl of curvatures 1 to 100 across it.

    Returns the value with its gradient, and the Hessian.
    """
    axes = np.linalg.qr(np.random.default_rng(seed).standard_normal((size, size)))[0]
    axes = axes if size > 2 else np.eye(2)
    plane, rest = axes[:, :2], axes[:, 2:]
    bowl = rest * np.geomspace(1, 100, size - 2) @ rest.T

    def fun(x):
        (a, b), pull = x @ plane, bowl @ x
        r = a * a + b * b
        slopes = [3 * (a * a - b * b) + 4 * r * a, 4 * r * b - 6 * a * b]
        return a**3 - 3 * a * b * b + r * r + x @ pull / 2, plane @ slopes + pull

    def hess(x):
        a, b = p = x @ plane
        flat = 6 * np.array([[a, -b], [-b, -a]]) + 4 * (p @ p) * np.eye(2) + 8 * np.outer(p, p)
        return plane @ flat @ plane.T + bowl

    return fun, hess, plane


def gradient_descent(fun, hess, x):
    for step in range(1, 5001):  # noqa: B007
        gradient = fun(x)[1]
        if np.linalg.norm(gradient) < 1e-8:
            break
        x = x - 0.015 * gradient  # stable up to 0.02
    return optimize.OptimizeResult(fun=fun(x)[0], nfev=step)


def newton(fun, hess, x):
    for step in range(1, 101):  # noqa: B007
        gradient = fun(x)[1]
        if np.linalg.norm(gradient) < 1e-8:
            break
        x = x - np.linalg.lstsq(hess(x), gradient)[0]
    return optimize.OptimizeResult(fun=fun(x)[0], nfev=step)


SADDLE_METHODS = {
    "third_order": lambda fun, hess, x: third_order(fun, x, jac=True),
    "gradient descent": gradient_descent,
    "Newton": newton,
    "BFGS": lambda fun, hess, x: optimize.minimize(fun, x, jac=True, tol=1e-8),
    "trust-exact": lambda fun, hess, x: optimize.minimize(
        fun, x, jac=True, hess=hess, method="trust-exact", tol=1e-8
    ),
}


def saddles(options):
    """Starts on the saddle, on the ridge that runs down to it, and across the flat plane."""
    for size in 2, 50, 1000:
        fun, hess, plane = monkey(size)
        across = np.random.default_rng(1).standard_normal(size)
        starts = {"saddle": np.zeros(size), "ridge": 0.1 * plane[:, 0]}
        if size > 2:
            starts["bowl"] = across - plane @ (across @ plane)
        for place, start in starts.items():
            row = {"parameters": size, "start": place}
            for name, method in SADDLE_METHODS.items():
                row[name] = "not run"  # each step of these costs parameters³
                if size < 1000 or name in ("third_order", "gradient descent"):
                    seconds, result = timed(method, fun, hess, start)
                    end = "leaves" if result.fun < 0.999 * MONKEY_MINIMUM else "stays"
                    row[name] = f"{end}, {result.nfev:,} calls, {1000 * seconds:.1f} ms"
            yield row


def rastrigin(y):
    angles = 2 * np.pi * y
    return y @ y + 10 * (1 - np.cos(angles)).sum(), 2 * y + 20 * np.pi * np.sin(angles)


def ackley(y):
    angles, radius = 2 * np.pi * y, np.sqrt(y @ y / len(y)) + 1e-300
    cone, ripple = 20 * np.exp(-0.2 * radius), np.exp(np.cos(angles).sum() / len(y))
    gradient = 0.2 * cone * y / radius + 2 * np.pi * ripple * np.sin(angles)
    return 20 + np.e - cone - ripple, gradient / len(y)


def griewank(y):
    roots = np.sqrt(np.arange(1, len(y) + 1))
    ripple = np.cos(y / roots).prod()
    return 1 + y @ y / 4000 - ripple, y / 2000 + ripple * np.tan(y / roots) / roots


def schwefel(y):
    """Its best basin lies far from where its trend points. Held level outside its usual box."""
    x = np.clip(y + 420.968746, -500, 500)
    root = np.sqrt(abs(x))
    gradient = -(np.sin(root) + root * np.cos(root) / 2) * (abs(x) < 500)
    return (418.9828872724 - x * np.sin(root)).sum(), gradient


LANDSCAPES = {  # each with half the side of its usual box
    "Rastrigin": (rastrigin, 5.12),
    "Rastrigin, rotated": (rastrigin, 5.12),
    "Ackley": (ackley, 32.768),
    "Griewank": (griewank, 600),
    "Schwefel": (schwefel, 500),
}


def landscape(name, size, seed):
    """A function with its gradient, whose least value of 0 lies off centre; a start; the box."""
    (shape, half), rng = LANDSCAPES[name], np.random.default_rng([seed, size])
    centre = np.full(size, 420.968746) if shape is schwefel else rng.uniform(-half, half, size) / 2
    axes = np.linalg.qr(rng.standard_normal((size, size)))[0] if "rotated" in name else np.eye(size)

    def fun(x):
        value, gradient = shape((x - centre) @ axes)
        return value, axes @ gradient

    return fun, rng.uniform(-half, half, size), [(-half, half)] * size


def annealing(fun, start, box, seed):
    local = {"method": "L-BFGS-B", "jac": lambda x: fun(x)[1], "bounds": box}
    return optimize.dual_annealing(
        lambda x: fun(x)[0], box, x0=start, minimizer_kwargs=local, seed=seed
    )


def hopping(fun, start, box, seed):
    local = {"method": "L-BFGS-B", "jac": True}
    return optimize.basinhopping(
        fun, start, stepsize=box[0][1] / 5, minimizer_kwargs=local, seed=seed
    )


GLOBAL_METHODS = {
    "continuation": lambda fun, x, box, seed: continuation(fun, x, jac=True, random_state=seed),
    "L-BFGS-B": lambda fun, x, box, seed: optimize.minimize(fun, x, jac=True, method="L-BFGS-B"),
    "basinhopping": hopping,
    "dual_annealing": annealing,
}


def multimodal(options, n_seeds=5):
    """Runs that end within 1e-3 of the least value; median value, evaluations and seconds."""
    for name in LANDSCAPES:
        for size in 2, 20:
            row = {"function": name, "parameters": size}
            for label, method in GLOBAL_METHODS.items():
                runs = [
                    timed(method, *landscape(name, size, seed), seed) for seed in range(n_seeds)
                ]
                table = np.array([(run.fun, run.nfev, seconds) for seconds, run in runs])
                value, calls, seconds = np.median(table, axis=0)
                found = (table[:, 0] < 1e-3).sum()
                row[label] = f"{found}/{n_seeds}, {value:.3f}, {calls:,.0f}, {seconds:.3f} s"
            yield row


def adding(options, lengths=(10, 20), seeds=(1, 2, 3)):
    """Test errors of the recipe's network. Each rival may take a step for each of our calls."""
    recipe = runpy.run_path(Path(__file__).parents[1] / "models/optimize/recipe.py")
    loss = recipe["loss"]
    for length in lengths:
        for seed in seeds:  # the recipe uses 0
            start, train, test = recipe["make_task"](length, seed)
            run = partial(continuation, loss, start, train, jac=True, maxiter=500)
            seconds, smooth = timed(run)
            local = run(n_stages=0, maxiter=smooth.nfev)
            descent_seconds, weights = timed(recipe["gradient_descent"], start, train, smooth.nfev)
            yield {
                "length": length,
                "seed": seed,
                "continuation": loss(smooth.x, *test)[0],
                "evaluations": f"{smooth.nfev:,}",
                "seconds": seconds,
                "its local search": loss(local.x, *test)[0],
                "local evaluations": local.nfev,
                "gradient descent": loss(weights, *test)[0],
                "seconds for all rates": descent_seconds,
            }
