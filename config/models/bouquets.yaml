k: 5
silhouette: 0.531
within_cluster_sum: 4750.0
bouquets:
- reference: synthetic 45
  gantry_deg: [40.0, 60.0, 105.0, 140.0, 160.0, 195.0]
  members: 16
- reference: synthetic 41
  gantry_deg: [175.0, 200.0, 220.0, 260.0, 300.0, 320.0]
  members: 16
- reference: synthetic 31
  gantry_deg: [5.0, 40.0, 220.0, 240.0, 260.0, 300.0, 320.0, 340.0]
  members: 11
- reference: synthetic 1
  gantry_deg: [0.0, 20.0, 40.0, 60.0, 85.0, 120.0, 160.0, 325.0]
  members: 10
- reference: synthetic 16
  gantry_deg: [0.0, 20.0, 40.0, 60.0, 300.0, 340.0]
  members: 7
format: 1
origin: Learned from Beamwright's own angle search on 60 synthetic patients (seed 0), not from clinical plans.
by_k:
- k: 3
  silhouette: 0.522
  within_cluster_sum: 7615.0
  bouquets:
  - reference: synthetic 4
    gantry_deg: [20.0, 50.0, 80.0, 120.0, 140.0, 160.0, 180.0]
    members: 24
  - reference: synthetic 39
    gantry_deg: [0.0, 180.0, 200.0, 220.0, 250.0, 280.0, 300.0, 320.0, 340.0]
    members: 23
  - reference: synthetic 29
    gantry_deg: [0.0, 20.0, 40.0, 80.0, 280.0, 300.0, 340.0]
    members: 13
- k: 4
  silhouette: 0.509
  within_cluster_sum: 6110.0
  bouquets:
  - reference: synthetic 39
    gantry_deg: [0.0, 180.0, 200.0, 220.0, 250.0, 280.0, 300.0, 320.0, 340.0]
    members: 23
  - reference: synthetic 45
    gantry_deg: [40.0, 60.0, 105.0, 140.0, 160.0, 195.0]
    members: 16
  - reference: synthetic 42
    gantry_deg: [0.0, 20.0, 40.0, 60.0, 270.0, 300.0, 320.0]
    members: 11
  - reference: synthetic 1
    gantry_deg: [0.0, 20.0, 40.0, 60.0, 85.0, 120.0, 160.0, 325.0]
    members: 10
- k: 5
  silhouette: 0.531
  within_cluster_sum: 4750.0
  bouquets:
  - reference: synthetic 45
    gantry_deg: [40.0, 60.0, 105.0, 140.0, 160.0, 195.0]
    members: 16
  - reference: synthetic 41
    gantry_deg: [175.0, 200.0, 220.0, 260.0, 300.0, 320.0]
    members: 16
  - reference: synthetic 31
    gantry_deg: [5.0, 40.0, 220.0, 240.0, 260.0, 300.0, 320.0, 340.0]
    members: 11
  - reference: synthetic 1
    gantry_deg: [0.0, 20.0, 40.0, 60.0, 85.0, 120.0, 160.0, 325.0]
    members: 10
  - reference: synthetic 16
    gantry_deg: [0.0, 20.0, 40.0, 60.0, 300.0, 340.0]
    members: 7
- k: 6
  silhouette: 0.504
  within_cluster_sum: 4060.0
  bouquets:
  - reference: synthetic 41
    gantry_deg: [175.0, 200.0, 220.0, 260.0, 300.0, 320.0]
    members: 16
  - reference: synthetic 31
    gantry_deg: [5.0, 40.0, 220.0, 240.0, 260.0, 300.0, 320.0, 340.0]
    members: 11
  - reference: synthetic 17
    gantry_deg: [20.0, 40.0, 60.0, 80.0, 120.0, 140.0, 160.0, 180.0]
    members: 10
  - reference: synthetic 1
    gantry_deg: [0.0, 20.0, 40.0, 60.0, 85.0, 120.0, 160.0, 325.0]
    members: 9
  - reference: synthetic 16
    gantry_deg: [0.0, 20.0, 40.0, 60.0, 300.0, 340.0]
    members: 7
  - reference: synthetic 30
    gantry_deg: [60.0, 80.0, 120.0, 140.0, 160.0, 180.0, 220.0]
    members: 7
- k: 7
  silhouette: 0.465
  within_cluster_sum: 3535.0
  bouquets:
  - reference: synthetic 39
    gantry_deg: [0.0, 180.0, 200.0, 220.0, 250.0, 280.0, 300.0, 320.0, 340.0]
    members: 10
  - reference: synthetic 31
    gantry_deg: [5.0, 40.0, 220.0, 240.0, 260.0, 300.0, 320.0, 340.0]
    members: 10
  - reference: synthetic 17
    gantry_deg: [20.0, 40.0, 60.0, 80.0, 120.0, 140.0, 160.0, 180.0]
    members: 10
  - reference: synthetic 1
    gantry_deg: [0.0, 20.0, 40.0, 60.0, 85.0, 120.0, 160.0, 325.0]
    members: 9
  - reference: synthetic 16
    gantry_deg: [0.0, 20.0, 40.0, 60.0, 300.0, 340.0]
    members: 7
  - reference: synthetic 30
    gantry_deg: [60.0, 80.0, 120.0, 140.0, 160.0, 180.0, 220.0]
    members: 7
  - reference: synthetic 41
    gantry_deg: [175.0, 200.0, 220.0, 260.0, 300.0, 320.0]
    members: 7
- k: 8
  silhouette: 0.436
  within_cluster_sum: 3245.0
  bouquets:
  - reference: synthetic 17
    gantry_deg: [20.0, 40.0, 60.0, 80.0, 120.0, 140.0, 160.0, 180.0]
    members: 10
  - reference: synthetic 1
    gantry_deg: [0.0, 20.0, 40.0, 60.0, 85.0, 120.0, 160.0, 325.0]
    members: 9
  - reference: synthetic 41
    gantry_deg: [175.0, 200.0, 220.0, 260.0, 300.0, 320.0]
    members: 8
  - reference: synthetic 16
    gantry_deg: [0.0, 20.0, 40.0, 60.0, 300.0, 340.0]
    members: 7
  - reference: synthetic 44
    gantry_deg: [30.0, 170.0, 200.0, 220.0, 240.0, 270.0, 300.0, 320.0]
    members: 7
  - reference: synthetic 30
    gantry_deg: [60.0, 80.0, 120.0, 140.0, 160.0, 180.0, 220.0]
    members: 7
  - reference: synthetic 2
    gantry_deg: [0.0, 20.0, 200.0, 220.0, 240.0, 260.0, 280.0, 300.0, 320.0, 340.0]
    members: 6
  - reference: synthetic 33
    gantry_deg: [0.0, 40.0, 240.0, 260.0, 300.0, 320.0, 340.0]
    members: 6
