"""One defender's convex problem: the interior-point method, its linear algebra, and its certificate."""
