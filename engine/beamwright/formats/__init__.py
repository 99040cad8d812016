"""DICOM and the other files that Beamwright reads and writes."""
