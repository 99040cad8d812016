k: 4
silhouette: 0.563
within_cluster_sum: 6120.0
bouquets:
- reference: synthetic 22
  gantry_deg: [20.0, 45.0, 80.0, 120.0, 140.0, 160.0, 180.0]
  members: 25
- reference: synthetic 10
  gantry_deg: [0.0, 20.0, 40.0, 220.0, 240.0, 260.0, 280.0, 300.0, 320.0, 340.0]
  members: 16
- reference: synthetic 15
  gantry_deg: [160.0, 180.0, 200.0, 260.0, 300.0, 320.0]
  members: 11
- reference: synthetic 3
  gantry_deg: [0.0, 20.0, 45.0, 80.0, 300.0, 320.0, 340.0]
  members: 8
format: 1
origin: Learned from our own angle search on 60 synthetic patients (seed 0), not from clinical plans.
by_k:
- k: 3
  silhouette: 0.519
  within_cluster_sum: 7915.0
  bouquets:
  - reference: synthetic 22
    gantry_deg: [20.0, 45.0, 80.0, 120.0, 140.0, 160.0, 180.0]
    members: 25
  - reference: synthetic 59
    gantry_deg: [40.0, 180.0, 240.0, 270.0, 300.0, 325.0]
    members: 24
  - reference: synthetic 42
    gantry_deg: [0.0, 20.0, 40.0, 60.0, 270.0, 300.0, 320.0, 340.0]
    members: 11
- k: 4
  silhouette: 0.563
  within_cluster_sum: 6120.0
  bouquets:
  - reference: synthetic 22
    gantry_deg: [20.0, 45.0, 80.0, 120.0, 140.0, 160.0, 180.0]
    members: 25
  - reference: synthetic 10
    gantry_deg: [0.0, 20.0, 40.0, 220.0, 240.0, 260.0, 280.0, 300.0, 320.0, 340.0]
    members: 16
  - reference: synthetic 15
    gantry_deg: [160.0, 180.0, 200.0, 260.0, 300.0, 320.0]
    members: 11
  - reference: synthetic 3
    gantry_deg: [0.0, 20.0, 45.0, 80.0, 300.0, 320.0, 340.0]
    members: 8
- k: 5
  silhouette: 0.499
  within_cluster_sum: 4615.0
  bouquets:
  - reference: synthetic 10
    gantry_deg: [0.0, 20.0, 40.0, 220.0, 240.0, 260.0, 280.0, 300.0, 320.0, 340.0]
    members: 16
  - reference: synthetic 35
    gantry_deg: [0.0, 20.0, 40.0, 60.0, 80.0, 100.0, 120.0, 140.0, 160.0, 340.0]
    members: 13
  - reference: synthetic 30
    gantry_deg: [40.0, 60.0, 80.0, 120.0, 140.0, 160.0, 190.0, 220.0]
    members: 13
  - reference: synthetic 15
    gantry_deg: [160.0, 180.0, 200.0, 260.0, 300.0, 320.0]
    members: 11
  - reference: synthetic 3
    gantry_deg: [0.0, 20.0, 45.0, 80.0, 300.0, 320.0, 340.0]
    members: 7
- k: 6
  silhouette: 0.46
  within_cluster_sum: 3945.0
  bouquets:
  - reference: synthetic 35
    gantry_deg: [0.0, 20.0, 40.0, 60.0, 80.0, 100.0, 120.0, 140.0, 160.0, 340.0]
    members: 13
  - reference: synthetic 10
    gantry_deg: [0.0, 20.0, 40.0, 220.0, 240.0, 260.0, 280.0, 300.0, 320.0, 340.0]
    members: 13
  - reference: synthetic 30
    gantry_deg: [40.0, 60.0, 80.0, 120.0, 140.0, 160.0, 190.0, 220.0]
    members: 13
  - reference: synthetic 3
    gantry_deg: [0.0, 20.0, 45.0, 80.0, 300.0, 320.0, 340.0]
    members: 7
  - reference: synthetic 39
    gantry_deg: [0.0, 180.0, 200.0, 220.0, 260.0, 300.0, 320.0, 340.0]
    members: 7
  - reference: synthetic 41
    gantry_deg: [140.0, 180.0, 200.0, 225.0, 260.0, 280.0, 300.0, 320.0]
    members: 7
- k: 7
  silhouette: 0.47
  within_cluster_sum: 3300.0
  bouquets:
  - reference: synthetic 10
    gantry_deg: [0.0, 20.0, 40.0, 220.0, 240.0, 260.0, 280.0, 300.0, 320.0, 340.0]
    members: 13
  - reference: synthetic 35
    gantry_deg: [0.0, 20.0, 40.0, 60.0, 80.0, 100.0, 120.0, 140.0, 160.0, 340.0]
    members: 10
  - reference: synthetic 30
    gantry_deg: [40.0, 60.0, 80.0, 120.0, 140.0, 160.0, 190.0, 220.0]
    members: 10
  - reference: synthetic 3
    gantry_deg: [0.0, 20.0, 45.0, 80.0, 300.0, 320.0, 340.0]
    members: 7
  - reference: synthetic 39
    gantry_deg: [0.0, 180.0, 200.0, 220.0, 260.0, 300.0, 320.0, 340.0]
    members: 7
  - reference: synthetic 41
    gantry_deg: [140.0, 180.0, 200.0, 225.0, 260.0, 280.0, 300.0, 320.0]
    members: 7
  - reference: synthetic 17
    gantry_deg: [20.0, 40.0, 60.0, 80.0, 120.0, 140.0, 160.0, 180.0]
    members: 6
- k: 8
  silhouette: 0.501
  within_cluster_sum: 3090.0
  bouquets:
  - reference: synthetic 10
    gantry_deg: [0.0, 20.0, 40.0, 220.0, 240.0, 260.0, 280.0, 300.0, 320.0, 340.0]
    members: 13
  - reference: synthetic 35
    gantry_deg: [0.0, 20.0, 40.0, 60.0, 80.0, 100.0, 120.0, 140.0, 160.0, 340.0]
    members: 10
  - reference: synthetic 30
    gantry_deg: [40.0, 60.0, 80.0, 120.0, 140.0, 160.0, 190.0, 220.0]
    members: 9
  - reference: synthetic 3
    gantry_deg: [0.0, 20.0, 45.0, 80.0, 300.0, 320.0, 340.0]
    members: 7
  - reference: synthetic 39
    gantry_deg: [0.0, 180.0, 200.0, 220.0, 260.0, 300.0, 320.0, 340.0]
    members: 7
  - reference: synthetic 41
    gantry_deg: [140.0, 180.0, 200.0, 225.0, 260.0, 280.0, 300.0, 320.0]
    members: 7
  - reference: synthetic 17
    gantry_deg: [20.0, 40.0, 60.0, 80.0, 120.0, 140.0, 160.0, 180.0]
    members: 5
  - reference: synthetic 56
    gantry_deg: [0.0, 40.0, 60.0, 80.0, 100.0, 120.0, 140.0, 160.0, 200.0, 220.0, 320.0]
    members: 2
