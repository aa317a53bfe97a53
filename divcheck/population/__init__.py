"""Values of divergences between laws: quadrature, Monte Carlo and growth under clipping."""
