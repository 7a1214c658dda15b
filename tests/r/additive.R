# Writes the figures that tests/models/test_additive.py checks. From the project's root:
#   Rscript tests/r/additive.R
library(mgcv)
set.seed(1)
rows <- 2000
table <- data.frame(wave = runif(rows, -2, 2), bowl = rnorm(rows), line = rnorm(rows), noise = runif(rows))
table <- round(table, 2)
logits <- with(table, 1.2 * sin(2 * wave) + 0.6 * (sqrt(1 + 3 * bowl^2) - 2) + 0.7 * line)
table$outcome <- rbinom(rows, 1, plogis(logits))
fit <- gam(outcome ~ s(wave) + s(bowl) + s(line) + s(noise), binomial, table, method = "REML")
table$truth <- round(plogis(logits), 3)
table$mgcv <- round(fitted(fit), 3)
write.csv(table, "tests/r/additive.csv", row.names = FALSE, quote = FALSE)
