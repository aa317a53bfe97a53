"""Transport with a free, penalised second marginal."""
