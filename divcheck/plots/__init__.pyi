from . import check as check
from . import flow as flow
from . import growth as growth
from . import hill as hill
from . import phase as phase
from . import rates as rates
from . import scores as scores
from . import style as style
