# Writes the figures that tests/models/test_stated_against_r.py checks. From the project's root:
#   apt-get install r-cran-rms r-cran-sandwich r-cran-mice r-cran-jsonlite
#   Rscript tests/r/stated.R
suppressMessages(library(rms))
everyone <- read.csv("src/nnclass/data/builtin/mayo-pbc.csv", na.strings = "")
everyone$died <- as.integer(everyone$Status == "D")
patients <- everyone[!is.na(everyone$Drug), ]
patients <- transform(patients, Edema = factor(Edema, c("S", "N", "Y")), Sex = factor(Sex, c("M", "F")))
table_of <- function(fit, covariance = vcov(fit)) {
  list(estimate = unname(coef(fit)), std_error = unname(sqrt(diag(covariance))))
}

interacting <- glm(died ~ Age + Sex + Edema + Albumin + Age:Sex + Edema:Albumin, binomial, patients)
grouped <- glm(died ~ Age + Sex + Edema + Albumin, binomial, patients)
curved <- lrm(
  died ~ rcs(Bilirubin, 4) * Sex + rcs(Albumin, c(2.8, 3.5, 4.1)) + Edema, patients, eps = 1e-12, tol = 1e-16
)
quartiles <- unname(quantile(patients$Bilirubin, c(0.25, 0.75)))
at <- function(value) list(Bilirubin = value, Sex = "F", Albumin = 3, Edema = "N")
tests <- anova(curved)
gap <- contrast(curved, at(quartiles[2]), at(quartiles[1]))

set.seed(1)
columns <- lapply(1:60, function(number) {
  rows <- sample(c(20, 60, 150), 1)
  x <- round(rexp(rows) * sample(c(1, 3, 50), 1)) * (runif(rows) > sample(c(0, 0.3, 0.8), 1))
  pmin(x, quantile(x, sample(c(1, 0.8), 1), type = 1))
})
knots <- lapply(columns, function(x) {
  count <- sample(3:7, 1)
  capture.output(found <- tryCatch(
    suppressWarnings(rcspline.eval(x, nk = count, knots.only = TRUE)), error = function(e) numeric()
  ))
  list(values = paste(x, collapse = " "), count = count, knots = I(unname(found)))
})

blanks <- with(everyone, data.frame(died, Age, Hepatomegaly = factor(Hepatomegaly), Copper, Albumin, Platelets))
imputed <- mice::mice(blanks, m = 400, seed = 1, printFlag = FALSE)
pooled <- summary(mice::pool(with(imputed, glm(died ~ Age + Hepatomegaly + Copper + Albumin + Platelets, binomial))))

jsonlite::write_json(list(
  interacting = table_of(interacting),
  grouped = table_of(grouped, sandwich::vcovCL(grouped, cluster = (patients$id - 1) %/% 4)),
  curved = as.list(coef(curved)),
  tests = data.frame(name = trimws(rownames(tests)), unclass(tests), row.names = NULL),
  contrast = exp(unname(c(gap$Contrast, gap$Lower, gap$Upper))),
  knots = knots,
  mice = list(estimate = pooled$estimate, std_error = pooled$std.error)
), "tests/r/stated.json", digits = NA, auto_unbox = TRUE, pretty = TRUE)
