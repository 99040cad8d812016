// A stand-in for ESAPI with its documented signatures and limits. It prints what the script left behind, as JSON.
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Threading;
using VMS.TPS.Common.Model.API;
using VMS.TPS.Common.Model.Types;

namespace System.Windows
{
    public static class MessageBox
    {
        public static void Show(string text, string caption) { Console.Error.WriteLine(text); }
    }
}

static class Rule
{
    public static void That(bool holds, string rule) { if (!holds) throw new ArgumentException("ESAPI: " + rule); }
    public static string Id(string id, int longest) { That(id.Length > 0 && id.Length <= longest, "ID length"); return id; }
    public static string Json(params double[] values)
    {
        return "[" + string.Join(",", values.Select(value => value.ToString("R", CultureInfo.InvariantCulture))) + "]";
    }
}

namespace VMS.TPS.Common.Model.Types
{
    public enum CalculationType { PhotonLeafMotions, PhotonVolumeDose }
    public class LMCVOptions { public LMCVOptions(bool fixedJaws) { } }
    public struct VVector { public double x, y, z; public VVector(double x, double y, double z) { this.x = x; this.y = y; this.z = z; } }
    public struct VRect<T> { public T X1, Y1, X2, Y2; public VRect(T x1, T y1, T x2, T y2) { X1 = x1; Y1 = y1; X2 = x2; Y2 = y2; } }

    public struct DoseValue
    {
        public enum DoseUnit { Gy, cGy }
        public double Dose;
        public DoseValue(double value, DoseUnit unit) { Rule.That(unit == DoseUnit.Gy, "the site's unit"); Dose = value; }
    }

    public class ExternalBeamMachineParameters
    {
        public string Energy;
        public ExternalBeamMachineParameters(string machineId, string energyModeId, int doseRate, string techniqueId, string primaryFluenceModeId)
        {
            Rule.That(machineId == "GENERIC" && doseRate == 400 && techniqueId == "STATIC" && string.IsNullOrEmpty(primaryFluenceModeId), "machine");
            Rule.That(new[] { "6X", "10X", "15X" }.Contains(Energy = energyModeId), "energy");
        }
    }

    public class Fluence
    {
        public string Json;
        public Fluence(float[,] fluenceMatrix, double xOrigin, double yOrigin)
        {
            int rows = fluenceMatrix.GetLength(0), columns = fluenceMatrix.GetLength(1);
            double[] pixels = fluenceMatrix.Cast<float>().Select(value => (double)value).ToArray();
            Rule.That(Math.Min(rows, columns) >= 2 && Math.Max(rows, columns) <= 1024 && pixels.Min() >= 0 && pixels.Max() > 0, "fluence");
            Json = "\"rows\":" + rows + ",\"origin\":" + Rule.Json(xOrigin, yOrigin) + ",\"pixels\":" + Rule.Json(pixels);
        }
    }
}

namespace VMS.TPS.Common.Model.API
{
    public class ESAPIScriptAttribute : Attribute { public bool IsWriteable { get; set; } }
    public class CalculationResult { public bool Success; }
    public class Series { public string UID; }
    public class Image { public Series Series; }
    public class StructureSet { public string UID; public Image Image; }
    public class ScriptContext { public Patient Patient; public StructureSet StructureSet; public PlanSetup PlanSetup; }

    public class Beam
    {
        string id;
        internal string Geometry;
        internal Fluence Fluence;
        public bool IsSetupField;
        public string Id { get { return id; } set { id = Rule.Id(value, 16); } }
        public bool CanSetOptimalFluence(Fluence fluence, out string message) { message = ""; return true; }
        public void SetOptimalFluence(Fluence fluence) { Fluence = fluence; }
    }

    public class PlanSetup
    {
        string id = "Plan1";
        internal Course Course;
        internal List<Beam> beams = new List<Beam>();
        internal HashSet<CalculationType> models = new HashSet<CalculationType>();
        internal string Prescription;
        public string UID, Name;
        public IEnumerable<Beam> Beams { get { return beams; } }
        public string Id
        {
            get { return id; }
            set { Rule.That(Course.PlanSetups.All(plan => plan == this || plan.Id != value), "plan IDs are unique"); id = Rule.Id(value, 13); }
        }
        public void SetCalculationModel(CalculationType type, string model) { models.Add(type); }
        public void SetPrescription(int numberOfFractions, DoseValue dosePerFraction, double treatmentPercentage)
        {
            Prescription = Rule.Json(numberOfFractions, dosePerFraction.Dose, treatmentPercentage);
        }
    }

    public class ExternalPlanSetup : PlanSetup
    {
        bool hasLeaves;
        internal bool HasDose;
        public Beam AddStaticBeam(ExternalBeamMachineParameters machine, VRect<double> jaws, double collimatorAngle, double gantryAngle, double patientSupportAngle, VVector isocenter)
        {
            Rule.That(new[] { collimatorAngle, gantryAngle, patientSupportAngle }.All(angle => angle >= 0 && angle < 360), "angles");
            Rule.That(jaws.X1 < jaws.X2 && jaws.Y1 < jaws.Y2, "jaws");
            string numbers = Rule.Json(gantryAngle, collimatorAngle, patientSupportAngle, isocenter.x, isocenter.y, isocenter.z, jaws.X1, jaws.X2, jaws.Y1, jaws.Y2);
            beams.Add(new Beam { Geometry = "\"energy\":\"" + machine.Energy + "\",\"geometry\":" + numbers });
            return beams.Last();
        }
        public CalculationResult CalculateLeafMotions(LMCVOptions options)
        {
            hasLeaves = Prescription != null && models.Contains(CalculationType.PhotonLeafMotions) && beams.All(beam => beam.Fluence != null);
            return new CalculationResult { Success = hasLeaves };
        }
        public CalculationResult CalculateDose() { return new CalculationResult { Success = HasDose = hasLeaves && models.Count == 2 }; }
    }

    public class Course
    {
        string id;
        internal Patient Patient;
        internal List<PlanSetup> plans = new List<PlanSetup>();
        public IEnumerable<PlanSetup> PlanSetups { get { return plans; } }
        public string Id { get { return id; } set { id = Rule.Id(value, 16); } }
        public ExternalPlanSetup AddExternalPlanSetup(StructureSet structureSet)
        {
            Rule.That(Patient.Modifying, "BeginModifications comes first");
            plans.Add(new ExternalPlanSetup { Course = this });
            return (ExternalPlanSetup)plans.Last();
        }
    }

    public class Patient
    {
        internal bool Modifying;
        internal List<Course> courses = new List<Course>();
        public string Id;
        public IEnumerable<Course> Courses { get { return courses; } }
        public bool CanModifyData() { return true; }
        public void BeginModifications() { Modifying = true; }
        public Course AddCourse() { Rule.That(Modifying, "BeginModifications comes first"); courses.Add(new Course { Patient = this }); return courses.Last(); }
    }
}

static class Eclipse
{
    // Patient ID, series UID, structure set UID, how often to click, and optionally the open plan's UID.
    static void Main(string[] given)
    {
        var commas = (CultureInfo)CultureInfo.InvariantCulture.Clone();
        commas.NumberFormat.NumberDecimalSeparator = ",";
        commas.NumberFormat.NumberGroupSeparator = ".";
        Thread.CurrentThread.CurrentCulture = commas;
        var structures = new StructureSet { UID = given[2], Image = new Image { Series = new Series { UID = given[1] } } };
        var context = new ScriptContext { Patient = new Patient { Id = given[0] }, StructureSet = structures };
        if (given.Length > 4) context.PlanSetup = new PlanSetup { UID = given[4], beams = { new Beam() } };
        for (int click = 0; click < int.Parse(given[3]); click++) new VMS.TPS.Script().Execute(context);
        var plans = context.Patient.Courses.SelectMany(course => course.PlanSetups).Cast<ExternalPlanSetup>().Select(plan =>
            "{\"id\":\"" + plan.Id + "\",\"dose\":" + (plan.HasDose ? 1 : 0) + ",\"prescription\":" + plan.Prescription + ",\"beams\":["
            + string.Join(",", plan.Beams.Select(beam => "{\"id\":\"" + beam.Id + "\"," + beam.Geometry + "," + beam.Fluence.Json + "}")) + "]}");
        Console.WriteLine("{\"modified\":" + (context.Patient.Modifying ? 1 : 0) + ",\"plans\":[" + string.Join(",", plans) + "]}");
    }
}
