# Writes the Australian AIDS patients of R's MASS package who could be followed for a year.
# From the project's root: Rscript data/export-aids.R
aids <- transform(MASS::Aids2, id = seq_along(age), diagnosed = as.Date(diag, origin = "1960-01-01"))
aids <- aids[aids$diagnosed <= as.Date("1991-07-01") - 365, ]
patients <- with(aids, data.frame(
  id, diagnosed, state, sex, age, transmission = T.categ,
  died_in_a_year = ifelse(status == "D" & death - diag <= 365, "yes", "no")
))
early <- patients$diagnosed < as.Date("1989-01-01")
write.csv(patients[early, ], "data/aids/until-1988.csv", row.names = FALSE, quote = FALSE)
write.csv(patients[!early, ], "data/aids/from-1989.csv", row.names = FALSE, quote = FALSE)
