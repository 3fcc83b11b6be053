"""The values of Soto, Lu, Yoo and Fernández-Serra, arXiv:1707.04593, as printed."""

CITATION = (
    "Soto, Lu, Yoo and Fernández-Serra, “Unveiling two types of local order in liquid water using machine learning” "
    "(arXiv:1707.04593)"
)
POTENTIAL = "ttm3f"
MOLECULES, PRODUCTION_PS, DENSITY = 128, 50, 1.001
TEMPERATURES, TEMPERATURE_COUNT = (240, 370), 7  # the range
SVM_TRAINING_SAMPLES = 20_000
THRESHOLD, REFITTED_THRESHOLD = 0.13, 0.143  # Å²
WINDOWS_FS = (100.0, 250.0)

# Tables 2 and 3, and the thermal LSI alone: pooled, single frames, on a random split. By (input, model, feature set).
ACCURACY = {
    (structure, model, features): accuracy
    for (structure, model), accuracies in {
        ("inherent", "svm"): (0.96, 0.74, 0.78, 0.99, 0.97),
        ("inherent", "network"): (0.97, 0.82, 0.82, 0.99, 0.98),
        ("thermal", "svm"): (0.69, 0.65, 0.67, 0.64, 0.67),
        ("thermal", "network"): (0.74, 0.65, 0.63, 0.64, 0.69),
    }.items()
    for features, accuracy in zip("ABCDE", accuracies, strict=True)
} | {("thermal", "thermal_lsi", "none"): 0.60}

# Table 4, by temperature.
POPULATION_FIELDS = ("delta_mev", "n_lsi", "n_fe", "n_refitted")
POPULATIONS = {
    240.0: (18.54, 0.335, 0.282, 0.309),
    300.0: (39.80, 0.186, 0.172, 0.159),
    360.0: (55.98, 0.159, 0.136, 0.136),
}

# Table 5: the waits in fs for HD to LD and for LD to HD, by (temperature, frequency in THz).
WAITS = {
    (240.0, 1.5): (3270, 1270),
    (240.0, 5.5): (882, 347),
    (240.0, 11.9): (409, 161),
    (300.0, 1.5): (4190, 818),
    (300.0, 5.5): (1143, 237),
    (300.0, 11.9): (530, 110),
    (360.0, 1.5): (4980, 786),
    (360.0, 5.5): (1355, 214),
    (360.0, 11.9): (629, 99),
}
