# Writes the figures that tests/evaluation/test_validation_against_r.py checks. From the project's root:
#   apt-get install r-cran-survey r-cran-metafor r-cran-rms r-cran-proc r-cran-jsonlite
#   Rscript tests/r/validation.R
patients <- read.csv("src/nnclass/data/builtin/mayo-pbc.csv", na.strings = "")
patients <- patients[!is.na(patients$Drug), ]
patients$died <- as.integer(patients$Status == "D")
patients$w <- 0.5 + patients$id %% 7
patients$site <- (patients$id - 1) %/% 52
patients$family <- (patients$id - 1) %/% 4
formula <- died ~ Drug + Age + Sex + Bilirubin + Albumin + Stage
exact <- glm.control(epsilon = 1e-14)

surveyed <- function(...) {
  fit <- survey::svyglm(formula, survey::svydesign(..., data = patients), family = quasibinomial)
  list(estimate = unname(coef(fit)), std_error = unname(survey::SE(fit)),
    p_value = unname(coef(summary(fit))[, 4]))
}

by_site <- t(sapply(unique(patients$site), function(site) {
  held <- patients[patients$site == site, ]
  logit <- predict(glm(formula, binomial, patients[patients$site != site, ]), held)
  roc <- pROC::roc(held$died, logit, direction = "<", quiet = TRUE)
  area <- as.numeric(roc$auc)
  rate <- mean(held$died)
  c(
    qlogis(area), sqrt(pROC::var(roc, method = "delong")) / (area * (1 - area)),
    summary(glm(held$died ~ logit, binomial, control = exact))$coefficients[2, 1:2],
    log(rate / mean(plogis(logit))), sd(held$died) / sqrt(nrow(held)) / rate
  )
}))
pooled <- function(at, back) {
  fit <- metafor::rma(by_site[, at], sei = by_site[, at + 1], test = "adhoc",
    control = list(threshold = 1e-12))
  new_site <- predict(fit, pi.type = "riley")
  back(c(fit$b, fit$ci.lb, fit$ci.ub, new_site$pi.lb, new_site$pi.ub))
}

patients$logit <- NA
for (site in unique(patients$site)) {
  held <- patients$site == site
  patients$logit[held] <- predict(glm(formula, binomial, patients[!held, ]), patients[held, ])
}
events <- tapply(patients$died, patients$site, sum)
within_sites <- list(
  auc = weighted.mean(plogis(by_site[, 1]), events * (52 - events)),
  calibration_slope = unname(coef(glm(died ~ logit + factor(site), binomial, patients, control = exact))[2])
)

set.seed(1)
validated <- rms::validate(rms::lrm(formula, patients, x = TRUE, y = TRUE), B = 10000)
columns <- c("index.orig", "optimism")

jsonlite::write_json(list(
  weighted = surveyed(ids = ~1, weights = ~w),
  clustered = surveyed(ids = ~family, weights = ~w),
  within_sites = within_sites,
  pooled = list(
    auc = pooled(1, plogis), calibration_slope = pooled(3, identity), observed_expected = pooled(5, exp)
  ),
  optimism = list(
    auc = unname(validated["Dxy", columns]) / 2 + c(0.5, 0),
    calibration_slope = unname(validated["Slope", columns]),
    brier = unname(validated["B", columns])
  )
), "tests/r/validation.json", digits = NA, auto_unbox = TRUE, pretty = TRUE)
