"""The analyses on offer. Validation, OpenAPI, the workers and the docs all read this list."""

from typing import Any

from tagmine_services.analyses.base import Analysis
from tagmine_services.analyses.classification import Classify, PermutationTest
from tagmine_services.analyses.cluster import ChooseK, Cluster
from tagmine_services.analyses.concepts import Concepts
from tagmine_services.analyses.correct_tags import CorrectTags
from tagmine_services.analyses.differential import Differential
from tagmine_services.analyses.enrich import Enrich
from tagmine_services.analyses.map_tags import MapTags
from tagmine_services.analyses.project import Project
from tagmine_services.analyses.qc import Qc
from tagmine_services.analyses.rank_markers import RankMarkers
from tagmine_services.analyses.rules import AssociationRules
from tagmine_services.analyses.timecourse import Timecourse
from tagmine_services.analyses.tree import HierarchicalClustering
from tagmine_services.analyses.validate import Validate

_OFFERED: list[type[Analysis[Any]]] = [
    Qc,
    Cluster,
    ChooseK,
    HierarchicalClustering,
    Project,
    Validate,
    Enrich,
    Classify,
    PermutationTest,
    RankMarkers,
    AssociationRules,
    Concepts,
    Differential,
    CorrectTags,
    MapTags,
    Timecourse,
]

ANALYSES = {analysis.name: analysis for analysis in _OFFERED}
