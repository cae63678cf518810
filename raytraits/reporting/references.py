"""The works that the methods can cite, by the words that cite them."""

WORKS = {
    "Akiba et al., 2019": "Akiba, T., Sano, S., Yanase, T., Ohta, T., & Koyama, M. (2019). Optuna: "
    "A next-generation hyperparameter optimization framework. Proceedings of the 25th ACM SIGKDD "
    "International Conference on Knowledge Discovery & Data Mining, 2623-2631.",
    "Bradley and Terry (1952)": "Bradley, R. A., & Terry, M. E. (1952). Rank analysis of "
    "incomplete block designs: I. The method of paired comparisons. Biometrika, 39(3/4), 324-345.",
    "Chen, Norman & Nam 2021": "Chen, J. M., Norman, J. B., & Nam, Y. (2021). Broadening the "
    "stimulus set: Introducing the American Multiracial Faces Database. Behavior Research Methods, "
    "53(1), 371-389.",
    "Cronbach's (1951)": "Cronbach, L. J. (1951). Coefficient alpha and the internal structure of "
    "tests. Psychometrika, 16(3), 297-334.",
    "DeBruine & Jones 2017": "DeBruine, L. M., & Jones, B. C. (2017). Face Research Lab London Set "
    "[Data set]. figshare.",
    "DeBruine & Jones 2020": "DeBruine, L. M., & Jones, B. C. (2020). 3DSK face set with webmorph "
    "templates [Data set]. OSF.",
    "Hehman et al., 2017": "Hehman, E., Sutherland, C. A. M., Flake, J. K., & Slepian, M. L. "
    "(2017). The unique contributions of perceiver and target characteristics in person "
    "perception. Journal of Personality and Social Psychology, 113(4), 513-529.",
    "Henderson, 1953": "Henderson, C. R. (1953). Estimation of variance and covariance components. "
    "Biometrics, 9(2), 226-252.",
    "Holm's (1979)": "Holm, S. (1979). A simple sequentially rejective multiple test procedure. "
    "Scandinavian Journal of Statistics, 6(2), 65-70.",
    "Kazemi & Sullivan, 2014": "Kazemi, V., & Sullivan, J. (2014). One millisecond face alignment "
    "with an ensemble of regression trees. IEEE Conference on Computer Vision and Pattern "
    "Recognition, 1867-1874.",
    "King, 2009": "King, D. E. (2009). Dlib-ml: A machine learning toolkit. Journal of Machine "
    "Learning Research, 10, 1755-1758.",
    "Nadeau and Bengio's (2003)": "Nadeau, C., & Bengio, Y. (2003). Inference for the "
    "generalization error. Machine Learning, 52(3), 239-281.",
    "Oquab et al., 2023": "Oquab, M., Darcet, T., Moutakanni, T., et al. (2023). DINOv2: Learning "
    "robust visual features without supervision. arXiv:2304.07193.",
    "Peterson, Uddenberg, Griffiths, Todorov & Suchow 2022": "Peterson, J. C., Uddenberg, S., "
    "Griffiths, T. L., Todorov, A., & Suchow, J. W. (2022). Deep models of superficial face "
    "judgments. Proceedings of the National Academy of Sciences, 119(17), e2115228119.",
    "Shrout & Fleiss, 1979": "Shrout, P. E., & Fleiss, J. L. (1979). Intraclass correlations: Uses "
    "in assessing rater reliability. Psychological Bulletin, 86(2), 420-428.",
    "Zhai et al., 2023": "Zhai, X., Mustafa, B., Kolesnikov, A., & Beyer, L. (2023). Sigmoid loss "
    "for language image pre-training. arXiv:2303.15343.",
}
# By the start of the names under which their makers publish them
ENCODERS = {
    "google/siglip-": "SigLIP (Zhai et al., 2023)",
    "facebook/dinov2-": "DINOv2 (Oquab et al., 2023)",
}


def encoders_in(text: str) -> list[str]:
    return [name for start, name in ENCODERS.items() if start in text]


def cited_in(text: str) -> list[str]:
    return [work for citation, work in WORKS.items() if citation in text]
