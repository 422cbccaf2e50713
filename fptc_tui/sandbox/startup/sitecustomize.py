"""Python imports this as it starts in an emulated overlay, where this folder comes first on PYTHONPATH.

It may be another Python than ours, so it uses nothing new and gives up quietly.
"""

import os
import sys

_here = os.path.dirname(__file__)
sys.path[:] = [folder for folder in sys.path if folder != _here]
sys.path.append(os.path.normpath(os.path.join(_here, "..", "..", "..")))
try:
    from fptc_tui.sandbox.unsupervised import patch_child

    patch_child()
except Exception:
    pass
finally:
    sys.path.pop()

_ours = sys.modules.pop(__name__)
try:
    __import__(__name__)  # the one that this hides
except ModuleNotFoundError:
    sys.modules[__name__] = _ours
