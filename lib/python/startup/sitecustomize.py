# SPDX-License-Identifier: MIT
"""Sets flyrec's hook as an interpreter starts. `flyrec record --python` puts this on PYTHONPATH.

It then steps aside for the program's own sitecustomize. Any version of Python may run it.
"""
import os
import sys

FOLDER = os.path.dirname(__file__)

if sys.version_info >= (3, 9):
    loader = __import__("flyrec_loader")
    del sys.modules["flyrec_loader"]
    native = loader.load_or_explain()
else:
    native = None
    sys.stderr.write("flyrec: the calls of Python %d.%d are not recorded; that needs 3.9\n"
                     % sys.version_info[:2])
sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
sys.path_importer_cache.pop(FOLDER, None)
this_module = sys.modules.pop(__name__)
try:
    # If there is none, the error goes to the module site, which expects it.
    __import__("sitecustomize")
finally:
    if native:
        native.start(*loader.parse(os.environ["FLYREC_PYTHON"]))
