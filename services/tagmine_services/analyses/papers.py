"""The papers that several analyses cite."""

from tagmine_core.normalization import Normalization

FDR_PAPER = (
    "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and "
    "powerful approach to multiple testing. J R Stat Soc B 57:289-300."
)
MERIT_PAPER = (
    "Yeung KY, Haynor DR, Ruzzo WL (2001). Validating clustering for gene expression data. "
    "Bioinformatics 17:309-318."
)
TMM_PAPER = (
    "Robinson MD, Oshlack A (2010). A scaling normalization method for differential expression "
    "analysis of RNA-seq data. Genome Biology 11:R25."
)


def normalization_papers(method: Normalization) -> list[str]:
    return [TMM_PAPER] if method == "tmm" else []
