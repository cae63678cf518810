"""The study files that ship with raytraits."""
