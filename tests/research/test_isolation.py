import pkgutil

import grimp

import tagdrift.flows


def test_only_its_own_flows_load_research_beyond_its_options():
    graph = grimp.build_graph("tagdrift", cache_dir=None)
    research = graph.find_descendants("tagdrift.research")
    research -= {module for module in research if module.endswith(".options")}
    loading = {
        flow.name
        for flow in pkgutil.iter_modules(tagdrift.flows.__path__)
        if research & graph.find_upstream_modules(f"tagdrift.flows.{flow.name}", as_package=True)
    }
    assert loading == {"adapt", "change", "study", "deployments"}  # the last lists every flow
