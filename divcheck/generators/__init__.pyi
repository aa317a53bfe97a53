from . import flow as flow
from . import targets as targets
