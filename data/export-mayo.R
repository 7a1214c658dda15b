# Writes the Mayo Clinic patients of R's survival package in Kaggle's column layout.
# From the project's root: Rscript data/export-mayo.R
pbc <- survival::pbc
yes_no <- function(x) c("N", "Y")[x + 1]
patients <- with(pbc, data.frame(
  id = id, N_Days = time, Drug = c("D-penicillamine", "Placebo")[trt], Age = round(age * 365.25),
  Sex = toupper(sex), Ascites = yes_no(ascites), Hepatomegaly = yes_no(hepato),
  Spiders = yes_no(spiders), Edema = c("N", "S", "Y")[2 * edema + 1], Bilirubin = bili,
  Cholesterol = chol, Albumin = albumin, Copper = copper, Alk_Phos = alk.phos, SGOT = ast,
  Tryglicerides = trig, Platelets = platelet, Prothrombin = protime, Stage = stage,
  Status = c("C", "CL", "D")[status + 1]
))
write.csv(patients, "src/nnclass/data/builtin/mayo-pbc.csv", row.names = FALSE, quote = FALSE, na = "")
