# Writes two cohorts of women with node-positive breast cancer, from R's survival package.
# From the project's root: Rscript data/export-breast.R
rotterdam <- with(subset(survival::rotterdam, nodes > 0), data.frame(
  id = paste0("R", pid), age, size, nodes, pgr, er, hormon,
  days = ifelse(recur == 1, rtime, dtime),
  status = ifelse(recur == 1 | death == 1, "relapsed or died", "alive"),
  first_event = ifelse(recur == 1, "relapsed", ifelse(death == 1, "died", "alive"))
))
gbsg <- with(survival::gbsg, data.frame(
  id = paste0("G", pid), age, size = cut(size, c(0, 20, 50, Inf), levels(rotterdam$size)),
  nodes, pgr, er, hormon, days = rfstime,
  status = ifelse(status == 1, "relapsed or died", "alive")
))
write.csv(rotterdam, "data/breast/rotterdam.csv", row.names = FALSE, quote = FALSE)
write.csv(gbsg, "data/breast/gbsg.csv", row.names = FALSE, quote = FALSE)
