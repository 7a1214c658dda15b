# Writes the figures that tests/models/test_penalised.py checks. From the project's root:
#   apt-get install r-cran-glmnet
#   Rscript tests/r/penalised.R
suppressMessages(library(glmnet))
patients <- read.csv("src/nnclass/data/builtin/mayo-pbc.csv", na.strings = "")
patients <- patients[!is.na(patients$Drug), ]
narrow <- model.matrix(~ Age + Sex + Edema + Albumin + Bilirubin + Prothrombin + Age:Sex, patients)[, -1]
# More terms than rows, half of them rare indicators. The test makes the same table.
waves <- outer(1:120, 1:300, function(row, column) sin(row^2 * column + column^2))
wide <- cbind(waves[, 1:150] + waves[, 300], waves[, 151:300] > 0.985)
wide <- wide[, !duplicated(t(wide)) & colSums(wide != 0) > 0] # As nnclass reads a table.
wide_class <- cut(wide[, 1] - wide[, 2] + 2 * wide[, 151] + cos(1:120), c(-9, -0.5, 0.5, 9), c("a", "b", "c"))

tables <- list(
  narrow = list(x = narrow, y = factor(patients$Status), strength = 0.01),
  wide = list(x = wide, y = wide_class, strength = 0.03)
)
cases <- expand.grid(
  table = names(tables), classes = 2:3, mix = c(0, 0.3, 1), is_weighted = c(FALSE, TRUE),
  stringsAsFactors = FALSE
)
cases <- cases[cases$table == "narrow" | cases$is_weighted, ]
fits <- lapply(seq_len(nrow(cases)), function(number) {
  case <- as.list(cases[number, ])
  table <- tables[[case$table]]
  rows <- seq_along(table$y)
  fit <- glmnet(
    table$x,
    if (case$classes == 2) table$y == levels(table$y)[3] else table$y,
    if (case$classes == 2) "binomial" else "multinomial",
    weights = if (case$is_weighted) 1 + rows %% 4 else rep(1, length(rows)),
    alpha = case$mix, lambda = table$strength * 2^(6:0), thresh = 1e-18, maxit = 1e8
  )
  last <- function(path) unname(path[, 7])
  estimate <- if (case$classes == 2) {
    last(coef(fit))
  } else { # Against the first class.
    by_class <- sapply(coef(fit), last)
    c(by_class[, -1] - by_class[, 1])
  }
  data.frame(case, strength = table$strength, estimates = paste(signif(estimate, 7), collapse = " "))
})
write.csv(do.call(rbind, fits), "tests/r/penalised.csv", row.names = FALSE)
