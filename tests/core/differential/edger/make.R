# Simulates counts and writes edgeR's answers beside them. Run in this folder; made with edgeR 3.40.2.
library(edgeR)
set.seed(1)
group <- factor(rep(0:2, each = 4))
batch <- factor(rep(c(0, 0, 1, 1, 1, 0), 2))
sizes <- 1e6 * seq(0.5, 1.6, by = 0.1)[c(1, 7, 4, 10, 2, 12, 5, 8, 3, 9, 6, 11)]
n <- 400
changes <- matrix(rnorm(3 * n), n) * (seq_len(n) <= n / 4)
means <- exp(rnorm(n, 3.5, 1.5) + changes[, group] + outer(rnorm(n, 0, 0.5), batch == 1))
counts <- matrix(rnbinom(12 * n, mu = t(t(means) * sizes / 1e6), size = 10 * rlnorm(n, 0, 0.6)), n)
counts[1, group == 0] <- 0

design <- model.matrix(~ group + batch)
y <- estimateDisp(DGEList(counts, lib.size = sizes), design)
known <- glmFit(y, design, dispersion = 0.1)
answers <- data.frame(
  lrt_all = glmLRT(known, coef = 2:3)$table$PValue,
  lrt_pair = glmLRT(known, coef = 2)$table$PValue,
  log2_fold_change = known$coefficients[, 2] / log(2),
  ql_all = glmQLFTest(glmQLFit(y, design), coef = 2:3)$table$PValue
)
write.csv(cbind(counts, signif(answers, 6)), "genes.csv", row.names = FALSE, quote = FALSE)
write.csv(data.frame(group, batch, sizes), "libraries.csv", row.names = FALSE, quote = FALSE)
