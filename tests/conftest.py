import os

from hypothesis import HealthCheck, settings

# One thread each, as in a worker. This has to be set before numpy loads.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

# A first call may compile a kernel, so no example has a deadline.
settings.register_profile(
    "tagmine",
    deadline=None,
    derandomize=True,
    database=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("tagmine")

pytest_plugins = ["tests.support.browser", "tests.support.commands", "tests.support.fixtures"]
