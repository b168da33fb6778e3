"""The one table from a classifier's name to its implementation, scaling and cost."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from tagmine_core.classification import c45, kstar, perceptron, poisson_lda, standard
from tagmine_core.classification.scaling import Scaling, standardized, unscaled, within_one
from tagmine_core.classification.task import Options, Predict, one_by_one

ClassifierName = Literal["kstar", "c45", "mlp", "svm", "naive_bayes", "knn", "poisson_lda"]

Cost = Callable[[int, int, int, Options], tuple[float, float]]
"""From the numbers of training rows, queries and attributes, rough seconds for a task:
those that are spent once, and those that are spent on each labelling."""


@dataclass(frozen=True)
class Classifier:
    title: str
    citation: str
    predict: Predict
    scaling: Scaling
    cost: Cost
    takes_counts: bool = False


CLASSIFIERS: dict[ClassifierName, Classifier] = {
    "kstar": Classifier(
        "KStar",
        "Cleary JG, Trigg LE (1995). K*: an instance-based learner using an entropic distance "
        "measure. Proceedings of the 12th International Conference on Machine Learning, 108-114.",
        one_by_one(kstar.predict),
        unscaled,
        lambda n, m, d, _: (3e-9 * (n + 200) * m * d, 1e-10 * n * m),
    ),
    "c45": Classifier(
        "C4.5",
        "Quinlan JR (1993). C4.5: Programs for Machine Learning. Morgan Kaufmann.",
        one_by_one(c45.predict),
        unscaled,
        lambda n, m, d, _: (2e-8 * n * d, 1e-8 * n * d + 3e-5),
    ),
    "mlp": Classifier(
        "a multilayer perceptron",
        "Rumelhart DE, Hinton GE, Williams RJ (1986). Learning representations by "
        "back-propagating errors. Nature 323:533-536.",
        perceptron.predict,
        within_one,
        lambda n, m, d, net: (0, 2e-10 * n * (min(n, d) + 5) * net.hidden_units * net.epochs),
    ),
    "svm": Classifier(
        "a support vector machine",
        "Cortes C, Vapnik V (1995). Support-vector networks. Machine Learning 20:273-297.",
        one_by_one(standard.support_vectors),
        standardized,
        lambda n, m, d, _: (0, 1e-9 * n * (n + m) * (min(n, d) + 20) + 1e-3),
    ),
    "naive_bayes": Classifier(
        "Gaussian naive Bayes",
        "John GH, Langley P (1995). Estimating continuous distributions in Bayesian classifiers. "
        "Proceedings of the 11th Conference on Uncertainty in Artificial Intelligence, 338-345.",
        one_by_one(standard.naive_bayes),
        standardized,
        lambda n, m, d, _: (0, 1e-8 * (n + m) * d + 1e-3),
    ),
    "knn": Classifier(
        "nearest neighbours",
        "Cover T, Hart P (1967). Nearest neighbor pattern classification. "
        "IEEE Transactions on Information Theory 13:21-27.",
        one_by_one(standard.nearest_neighbors),
        standardized,
        lambda n, m, d, _: (1e-10 * n * m * (d + 20) + 1e-3, 1e-7 * m + 2e-5),
    ),
    "poisson_lda": Classifier(
        "Poisson discriminant analysis",
        "Witten DM (2011). Classification and clustering of sequencing data using a Poisson "
        "model. Annals of Applied Statistics 5:2493-2518.",
        one_by_one(poisson_lda.predict),
        unscaled,
        lambda n, m, d, _: (1e-7 * n * min(d, 1000) + 1e-8 * n * d, 1e-9 * (n + m) * d + 3e-5),
        takes_counts=True,
    ),
}
