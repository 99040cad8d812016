// Plan the open structure set with Beamwright, and bring the plan in as optimal fluence. C# 5. Set-up: README.md.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Threading;
using System.Windows;
using VMS.TPS.Common.Model.API;
using VMS.TPS.Common.Model.Types;

[assembly: ESAPIScript(IsWriteable = true)]

namespace VMS.TPS
{
    static class Site
    {
        public const string Inbox = @"\\beamwright\inbox";
        public const string Outbox = @"\\beamwright\outbox";
        public const string Movescu = @"C:\dcmtk\bin\movescu.exe";
        public const string DaemonHost = "aria";
        public const int DaemonPort = 51402;
        public const string DaemonAE = "VMSDBD";
        public const string CallingAE = "ESAPI";
        public const string BeamwrightAE = "BW_SCRIPT";
        public const string Protocol = "lung-60-30";
        public const bool OpenPlanHasTangents = false;  // For a breast: take the open plan's beams, if it has any.
        public const int TimeoutSeconds = 300;
        public const string CourseId = "Beamwright";
        public const bool DoseInCentigray = false;
        public const string LeafMotionModel = "Varian Leaf Motion Calculator [15.6.06]";
        public const string DoseModel = "AAA_15606";
    }

    public class Script
    {
        public void Execute(ScriptContext context)
        {
            try
            {
                MessageBox.Show(Run(context), "Beamwright");
            }
            catch (ApplicationException stopped)
            {
                MessageBox.Show(stopped.Message, "Beamwright");
            }
        }

        static string Run(ScriptContext context)
        {
            Patient patient = context.Patient;
            StructureSet structures = context.StructureSet;
            if (patient == null || structures == null) throw new ApplicationException("Open a structure set first.");
            if (!patient.CanModifyData()) throw new ApplicationException("This script may not change patient data here.");

            string options = "protocol: " + Quoted(Site.Protocol);
            PlanSetup open = context.PlanSetup;
            if (Site.OpenPlanHasTangents && open != null && open.Beams.Any(beam => !beam.IsSetupField))
            {
                Export("IMAGE", "0008,0018=" + open.UID);
                options += ", tangents: " + Quoted(open.UID);
            }
            Export("SERIES", "0020,000E=" + structures.Image.Series.UID);
            Export("IMAGE", "0008,0018=" + structures.UID);

            List<string[]> lines = Ask(patient.Id, structures.UID, options);
            var reply = lines.Where(line => line[0] != "beam").ToDictionary(line => line[0], line => line[1]);
            if (reply["exchange"] != "1") throw new ApplicationException("Beamwright is newer than this script.");
            if (reply["status"] != "planned") throw new ApplicationException("Beamwright refused: " + reply["reason"]);
            if (reply["patient_id"] != patient.Id.Trim() || reply["structure_set_uid"] != structures.UID)
                throw new ApplicationException("The plan is for another patient or structure set. Nothing was changed.");

            string folder = Path.Combine(Site.Outbox, reply["folder"]);
            List<string[]> beams = lines.Where(line => line[0] == "beam").ToList();
            var fluences = beams.Select(beam => ReadFluence(Path.Combine(folder, "fluence", beam[1] + ".optimal_fluence"))).ToList();

            ExternalPlanSetup plan = AddPlan(patient, structures, reply);
            for (int n = 0; n < beams.Count; n++) AddBeam(plan, reply["machine"], beams[n], fluences[n]);
            plan.SetCalculationModel(CalculationType.PhotonLeafMotions, Site.LeafMotionModel);
            plan.SetCalculationModel(CalculationType.PhotonVolumeDose, Site.DoseModel);
            if (!plan.CalculateLeafMotions(new LMCVOptions(true)).Success || !plan.CalculateDose().Success)
                throw new ApplicationException("Eclipse could not calculate " + plan.Id + ". Reload to discard it.");
            return "Created " + plan.Id + ": " + reply["name"] + ". It is unapproved and not yet saved.\n\n"
                + "The report is " + Path.Combine(folder, "report.html");
        }

        static void Export(string level, string key)
        {
            string arguments = string.Format(
                "-aet \"{0}\" -aec \"{1}\" -aem \"{2}\" -S -k 0008,0052={3} -k {4} {5} {6}",
                Site.CallingAE, Site.DaemonAE, Site.BeamwrightAE, level, key, Site.DaemonHost, Site.DaemonPort);
            var start = new ProcessStartInfo(Site.Movescu, arguments) { UseShellExecute = false, CreateNoWindow = true };
            using (Process move = Process.Start(start))
            {
                bool ended = move.WaitForExit(1000 * Site.TimeoutSeconds);
                if (!ended) move.Kill();
                if (!ended || move.ExitCode != 0)
                    throw new ApplicationException("The DICOM daemon did not export. Save the patient, and check the daemon.");
            }
        }

        static List<string[]> Ask(string patientId, string structureSetUid, string options)
        {
            string id = Guid.NewGuid().ToString("N"), partial = Path.Combine(Site.Inbox, id + ".tmp");
            File.WriteAllLines(partial, new[] {
                "exchange: 1",
                "patient_id: " + Quoted(patientId),
                "structure_set_uid: " + Quoted(structureSetUid),
                "request: {" + options + "}" });
            File.Move(partial, Path.Combine(Site.Inbox, id + ".request.yaml"));
            string reply = Path.Combine(Site.Outbox, "replies", id + ".txt");
            for (Stopwatch waited = Stopwatch.StartNew(); !File.Exists(reply); Thread.Sleep(250))
                if (waited.Elapsed.TotalSeconds > Site.TimeoutSeconds)
                    throw new ApplicationException("Beamwright did not answer in time. See its status page.");
            return File.ReadAllLines(reply).Select(line => line.Split('\t')).ToList();
        }

        static ExternalPlanSetup AddPlan(Patient patient, StructureSet structures, Dictionary<string, string> reply)
        {
            patient.BeginModifications();
            Course course = patient.Courses.FirstOrDefault(one => one.Id == Site.CourseId);
            if (course == null)
            {
                course = patient.AddCourse();
                course.Id = Site.CourseId;
            }
            string label = reply["label"], id = label;
            for (int n = 2; course.PlanSetups.Any(one => string.Equals(one.Id, id, StringComparison.OrdinalIgnoreCase)); n++)
                id = label.Substring(0, Math.Min(label.Length, 10)) + " " + n;
            ExternalPlanSetup plan = course.AddExternalPlanSetup(structures);
            plan.Id = id;
            plan.Name = reply["name"];
            int fractions = int.Parse(reply["fractions"]);
            double gy = Number(reply["prescription_gy"]) / fractions;
            var unit = Site.DoseInCentigray ? DoseValue.DoseUnit.cGy : DoseValue.DoseUnit.Gy;
            plan.SetPrescription(fractions, new DoseValue(Site.DoseInCentigray ? 100 * gy : gy, unit), 1.0);
            return plan;
        }

        // A line is: beam, name, energy, dose rate, MU, gantry, collimator, couch, isocentre x y z, X1, X2, Y1, Y2.
        static void AddBeam(ExternalPlanSetup plan, string machineId, string[] line, Fluence fluence)
        {
            double[] v = line.Skip(5).Select(Number).ToArray();
            var machine = new ExternalBeamMachineParameters(
                machineId, line[2].Replace("FFF", "") + "X", int.Parse(line[3]), "STATIC", line[2].EndsWith("FFF") ? "FFF" : null);
            // Eclipse takes the collimator before the gantry, and the jaws as x1, y1, x2, y2.
            Beam beam = plan.AddStaticBeam(
                machine, new VRect<double>(v[6], v[8], v[7], v[9]), v[1], v[0], v[2], new VVector(v[3], v[4], v[5]));
            beam.Id = line[1];
            string why;
            if (!beam.CanSetOptimalFluence(fluence, out why)) throw new ApplicationException(line[1] + ": " + why);
            beam.SetOptimalFluence(fluence);
        }

        static Fluence ReadFluence(string path)
        {
            string[] lines = File.ReadAllLines(path);
            double[] header = lines.Skip(2).Take(6).Select(line => Number(line.Split('\t')[1])).ToArray();
            var pixels = new float[(int)header[1], (int)header[0]];
            for (int row = 0; row < pixels.GetLength(0); row++)
            {
                string[] values = lines[9 + row].Split('\t');
                for (int column = 0; column < pixels.GetLength(1); column++) pixels[row, column] = (float)Number(values[column]);
            }
            return new Fluence(pixels, header[4], header[5]);
        }

        static double Number(string text) { return double.Parse(text, CultureInfo.InvariantCulture); }

        static string Quoted(string text) { return "'" + text.Replace("'", "''") + "'"; }
    }
}
