//! Eye data: readers, representations, augmentation and a synthetic eye.
