# Writes the figures that tests/evaluation/test_against_r.py checks. From the project's root:
#   apt-get install r-base-core r-cran-nnet r-cran-proc r-cran-brglm2 r-cran-jsonlite
#   Rscript tests/r/expected.R
patients <- read.csv("src/nnclass/data/builtin/mayo-pbc.csv", na.strings = "")
patients <- patients[!is.na(patients$Drug), ]
patients$died <- as.integer(patients$Status == "D")
patients$transplant <- as.integer(patients$Status == "CL")
train <- patients[patients$id %% 4 != 0, ]
test <- patients[patients$id %% 4 == 0, ]

table_of <- function(fit) {
  table <- summary(fit)$coefficients
  list(estimate = unname(table[, 1]), std_error = unname(table[, 2]), p_value = unname(table[, 4]))
}
binary <- glm(died ~ Drug + Age + Sex + Edema + Bilirubin + Albumin + Stage, binomial, train)
multinomial <- nnet::multinom(Status ~ Drug + Sex + Bilirubin + Albumin, train,
  reltol = 1e-15, maxit = 1000, trace = FALSE, Hess = TRUE)
firth <- glm(transplant ~ Sex + Ascites + Bilirubin + Albumin, binomial, train,
  method = brglm2::brglmFit, epsilon = 1e-12, maxit = 1000)
firth_table <- table_of(firth)
refitted <- glm(train$transplant ~ offset(predict(firth)), binomial, control = list(epsilon = 1e-14))
firth_table$estimate[1] <- firth_table$estimate[1] + unname(coef(refitted))
curve <- function(x) {
  knots <- quantile(train$Bilirubin, c(0.05, 0.35, 0.65, 0.95))
  splines::ns(x, knots = knots[2:3], Boundary.knots = knots[c(1, 4)])
}
spline <- glm(died ~ Sex + curve(Bilirubin) + Albumin, binomial, train)

logit <- predict(binary, test)
exact <- glm.control(epsilon = 1e-14)
roc <- pROC::roc(test$died, logit, direction = "<", quiet = TRUE)
tied <- pROC::roc(test$died, round(test$Bilirubin), direction = "<", quiet = TRUE)
simpler <- pROC::roc(test$died, predict(spline, test), direction = "<", quiet = TRUE)
jsonlite::write_json(list(
  r = R.version.string,
  glm = table_of(binary),
  glm_fit = list(deviance = deviance(binary), null_deviance = binary$null.deviance,
    df_residual = binary$df.residual, df_null = binary$df.null, aic = AIC(binary),
    bic = BIC(binary), log_likelihood = as.numeric(logLik(binary))),
  multinom = unname(predict(multinomial, test, type = "probs")),
  multinom_std_error = as.vector(t(summary(multinomial)$standard.errors)),
  firth = firth_table,
  spline = unname(predict(spline, test, type = "response")),
  auc = as.numeric(pROC::ci.auc(roc, method = "delong")),
  auc_difference = as.numeric(pROC::roc.test(simpler, roc, method = "delong")$conf.int),
  tied_auc = as.numeric(pROC::ci.auc(tied, method = "delong")),
  calibration_intercept = table_of(glm(test$died ~ offset(logit), binomial, control = exact)),
  calibration_line = table_of(glm(test$died ~ logit, binomial, control = exact))
), "tests/r/expected.json", digits = NA, auto_unbox = TRUE, pretty = TRUE)
