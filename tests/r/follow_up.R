# Writes the figures that tests/data/test_follow_up_against_r.py checks. From the project's root:
#   apt-get install r-cran-mets r-cran-riskregression r-cran-jsonlite
#   Rscript tests/r/follow_up.R
suppressMessages({library(mets); library(riskRegression); library(survival); library(prodlim)})
horizon <- 1826.25
exact <- list(tol = 1e-12)

# The chance of being uncensored, with events before censorings at a tie, as Score has it.
uncensored <- function(rows) {
  fit <- prodlim(Hist(days, cause > 0) ~ 1, rows, reverse = TRUE)
  stepfun(fit$time, c(1, fit$surv), right = TRUE)(pmin(rows$days, horizon))
}

# Cause 1 is the event, and any other competes with it.
checked <- function(terms, train, test) {
  formula <- update(terms, Event(days, cause) ~ .)
  fit <- function(by, ...) by(formula, time = horizon, control = exact, ...)
  # mets has another rule for ties, so its own weights are for times that have none.
  untied <- transform(train, days = days + seq_along(days) / 1e4)
  described <- function(fit) list(estimate = unname(fit$coef), std_error = unname(fit$se.coef))
  train$is_event <- train$cause == 1 & train$days <= horizon
  train$weight <- (train$cause > 0 | train$days >= horizon) / uncensored(train)
  weighted <- glm(update(terms, is_event ~ .), quasibinomial, train, weights = weight,
    epsilon = 1e-14)
  risks <- predict(weighted, test, type = "response")
  scores <- Score(list(model = risks), Hist(days, cause) ~ 1, test, times = horizon, cause = 1,
    null.model = FALSE)
  list(
    glm = unname(coef(weighted)),
    binreg = unname(fit(binreg, data = train, cens.weights = uncensored(train))$coef),
    untied_logit_ipcw = described(fit(logitIPCW, data = untied)),
    untied_binreg = described(fit(binreg, data = untied)),
    auc = scores$AUC$score$AUC, auc_error = scores$AUC$score$se, brier = scores$Brier$score$Brier
  )
}

mayo <- transform(read.csv("src/nnclass/data/builtin/mayo-pbc.csv"), days = N_Days)
mayo$cause <- match(mayo$Status, c("C", "D", "CL")) - 1
on_mayo <- function(rows) {
  checked(~ Age + log(Bilirubin) + Albumin, subset(rows, id %% 3 > 0), subset(rows, id %% 3 == 0))
}
cohort <- function(name) {
  rows <- read.csv(paste0("data/breast/", name, ".csv"))
  transform(rows, cause = as.integer(status != "alive"))
}
rotterdam <- cohort("rotterdam")
competing <- transform(rotterdam, cause = match(first_event, c("alive", "relapsed", "died")) - 1)
is_test <- seq_len(nrow(rotterdam)) %% 3 == 0
terms <- ~ age + log(nodes) + log1p(pgr) + hormon

incidence <- summary(survfit(Surv(days, factor(cause)) ~ 1, mayo), times = horizon * c(0.4, 1))
is_censored <- with(mayo, cause == 0 & days < horizon)
# An event leaves the risk set just before a censoring on its day.
cox <- coxph(Surv(days - 0.5 * (cause > 0), is_censored) ~ Albumin + log(Bilirubin) + strata(Sex),
  mayo, ties = "breslow")

jsonlite::write_json(list(
  mayo = on_mayo(transform(mayo, cause = as.integer(cause == 1))),
  mayo_competing = on_mayo(mayo),
  breast = checked(terms, rotterdam, cohort("gbsg")),
  breast_competing = checked(terms, competing[!is_test, ], competing[is_test, ]),
  aalen_johansen = incidence$pstate[, 2], cox = unname(coef(cox))
), "tests/r/follow_up.json", digits = 12, auto_unbox = TRUE, pretty = TRUE)
