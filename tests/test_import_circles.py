from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions, and those for typing, count too."""
    graph = grimp.build_graph("tocsin", cache_dir=None)
    assert graph.direct_import_exists(
        importer="tocsin.core.parallel", imported="tocsin.core.parallel.cluster"
    )
    imports = {module: graph.find_modules_directly_imported_by(module) - {module} for module in graph.modules}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))
