"""A pool on all cores that runs dlib at full size without upsampling. Prints the photos kept."""

import os
import sys
from multiprocessing import Pool
from pathlib import Path

import cv2
import dlib
import numpy as np

detector, predictor = dlib.get_frontal_face_detector(), dlib.shape_predictor(sys.argv[2])


def aligned(path):
    photo = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
    grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
    boxes = detector(grey, 0)
    return (
        dlib.get_face_chip(photo, predictor(grey, boxes[0]), 64, 0.6) if len(boxes) == 1 else None
    )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    paths = sorted(Path(sys.argv[1]).glob("*.jpg"))
    with Pool(len(os.sched_getaffinity(0))) as pool:
        crops = pool.map(aligned, paths, 20)
    kept = {path.name: crop for path, crop in zip(paths, crops, strict=True) if crop is not None}
    np.save(Path(sys.argv[1]).with_name("aligned.npy"), np.array(list(kept.values())))
    print(*kept)
