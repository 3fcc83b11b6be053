from waterorder.studies.local_order.learning_plan import OrderPlan
from waterorder.studies.local_order.plan import DEEP_CODE

order = OrderPlan(plan)


rule fit_trees:
    """Gradient-boosted trees on every descriptor of the thermal frames, and their predictions for held-out frames."""
    input:
        **{f"{s}_{t}": shards(s, t) for s in ("thermal", "inherent") for t in TEMPERATURES},
    output:
        predictions="results/order_parameter/study/trees.nc",
    log:
        "logs/order_parameter/study/trees.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: order.trees_cost()),
    params:
        settings=order.fit_settings("trees") | {"temperatures": TEMPERATURES},
        code=code("fit_trees.py"),
    script:
        "../workflow/scripts/fit_trees.py"


rule fit_graph:
    """Train the graph network. Its file is a model for `waterorder classify`."""
    input:
        **order.files("study"),
    output:
        model="results/order_parameter/model.nc",
    log:
        "logs/order_parameter/model.log",
    priority: 1  # the longest single job
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: order.graph_cost("study", training=True)),
    params:
        settings=order.fit_settings("graph") | {"origin": order.origin()},
        ranges=order.ranges("study"),
        code=code("fit_graph.py"),
    script:
        "../workflow/scripts/fit_graph.py"


rule apply_graph:
    """A graph network's predictions for the study's held-out frames, or for the transfer runs."""
    input:
        unpack(lambda w: order.files(w.runs)),
        model=lambda w: order.model_files(w.network),
    output:
        predictions="results/order_parameter/{runs}/{network}.nc",
    log:
        "logs/order_parameter/{runs}/{network}.log",
    wildcard_constraints:
        runs="study|transfer",
        network="graph|shipped",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: order.graph_cost(w.runs, training=False)),
    params:
        settings=lambda w: {"splitting": order.shared_settings()["splitting"] if w.runs == "study" else None},
        ranges=lambda w: order.ranges(w.runs),
        model=lambda w: order.model_checksum(w.network),
        code=code("apply_graph.py"),
    script:
        "../workflow/scripts/apply_graph.py"


rule transfer_simulate:
    """A run of another potential or size, which no model has seen."""
    input:
        previous=[],
        model=[],
    output:
        frames="results/transfer/{run}/thermal.nc",
        restart="results/transfer/{run}/restart.nc",
    log:
        "logs/transfer/{run}/simulate.log",
    wildcard_constraints:
        run="[^/]+",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: order.transfer_md_cost(w.run)),
        **GPU,
    params:
        settings=lambda w: order.transfer_md_settings(w.run),
        code=code("simulate.py", without=DEEP_CODE),
    script:
        "../workflow/scripts/simulate.py"


rule transfer_quench:
    """Its labels, from its own potential."""
    input:
        snapshots=lambda w: order.transfer_source("thermal", w.run).files,
        model=[],
    output:
        inherent="results/transfer/{run}/inherent.nc",
    log:
        "logs/transfer/{run}/quench.log",
    wildcard_constraints:
        run="[^/]+",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: order.transfer_quench_cost(w.run)),
        **GPU,
    params:
        settings=lambda w: order.transfer_quench_settings(w.run),
        ranges=lambda w: order.transfer_source("thermal", w.run).ranges,
        code=code("quench.py", without=DEEP_CODE),
    script:
        "../workflow/scripts/quench.py"
