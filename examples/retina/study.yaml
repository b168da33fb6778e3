# Which genes are enriched in photoreceptors? The steps of Wang et al. (2006), on a SIMULATED
# table of their design that simulate.py writes. Run it with:
#
#     tagmine run examples/retina/study.yaml --out retina-results

title: Photoreceptor genes in simulated SAGE libraries of the mouse retina

datasets:
  retina: {name: Simulated retina, file: counts.tsv, samples: samples.tsv, features: labels.tsv}

jobs:
  # Libraries, by all the tags that make up 0.01% of the outer nuclear layer. Every later job
  # takes its dataset and this selection from here.
  libraries:
    <<: &abundant
      dataset: "@retina"
      select: {where: &in_onl {sum: [ONL], op: ">=", value: 100, unit: cpm}}
    analysis: tree
    params: &by_correlation {axis: samples, distance: pearson, linkage: average, k: 5}

  libraries_by_enriched:
    analysis: tree
    dataset: "@retina"
    select: {where: {all: [*in_onl, {column: class, in: [enriched]}]}}
    params: *by_correlation

  # How many patterns there are, and which of them hold the known photoreceptor genes.
  knee:
    <<: *abundant
    analysis: choose_k
    params: {method: poissonc, k_min: 1, k_max: 20, restarts: 5}

  modules:
    <<: *abundant
    analysis: cluster
    params: {method: poissonc, k: "@knee", label: class}

  # Whether a plane could part the two classes.
  pca:
    <<: *abundant
    analysis: project
    params: {method: pca, axis: features, dimensions: 3, label: class}

  sammon:
    <<: *abundant
    analysis: project
    params: {method: sammon, axis: features, dimensions: 3, label: class}

  # What four criteria from biology say about the class, alone and together.
  rules:
    <<: *abundant
    analysis: rules
    params:
      label: class
      min_support: 0.1
      min_confidence: 0.8
      criteria:
        retina_specific:
          any:
            - {sum: [hypothalamus], op: "<", value: 2}
            - {sum: [3T3], op: "<", value: 2}
        rises_late: {sum: [P10.5_wt, adult, ONL], op: ">", value: 10, times: [E12.5, E14.5, E16.5]}
        needs_crx: {sum: [P10.5_wt], op: ">", value: 1.6, times: [P10.5_crx_ko]}
        high_in_onl: {sum: [ONL], op: ">=", value: 1, times: [adult]}

  # Three classifiers on the same folds, then with the classes balanced inside each training fold.
  classifiers:
    <<: *abundant
    analysis: classify
    params: &three {label: class, positive: enriched, folds: 10, classifier: [kstar, c45, mlp]}

  oversampled:
    <<: *abundant
    analysis: classify
    params: {<<: *three, resampling: oversample, ratio: [1, 2, 3, 4]}

  undersampled:
    <<: *abundant
    analysis: classify
    params: {<<: *three, resampling: undersample, ratio: [1, 2, 3, 4]}

  # Whether KStar beats chance, and the unlabelled tags that it ranks first.
  significance:
    <<: *abundant
    analysis: permutation_test
    params: {<<: *three, classifier: kstar, permutations: 100}

  candidates:
    <<: *abundant
    analysis: classify
    params: {<<: *three, classifier: kstar}
