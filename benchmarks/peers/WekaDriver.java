import java.io.File;
import java.lang.management.ManagementFactory;
import java.util.Random;
import java.util.Scanner;
import weka.classifiers.Classifier;
import weka.classifiers.Evaluation;
import weka.core.Instances;
import weka.core.converters.CSVLoader;

/**
 * Cross-validates in one Java process, so that Weka is timed warm.
 *
 * <p>Each line of input is: CSV file, classifier, oversample, shuffles, folds to run of ten, seed.
 * With no shuffles the true labels are used. Each line of output is: CPU seconds, the last AUC.
 */
public class WekaDriver {
  public static void main(String[] unused) throws Exception {
    for (Scanner lines = new Scanner(System.in); lines.hasNextLine(); ) {
      String[] words = lines.nextLine().split("\t");
      CSVLoader loader = new CSVLoader();
      loader.setSource(new File(words[0]));
      Instances rows = loader.getDataSet();
      rows.setClassIndex(rows.numAttributes() - 1);
      int shuffles = Integer.parseInt(words[3]), folds = Integer.parseInt(words[4]);
      Random random = new Random(Long.parseLong(words[5]));
      double auc = 0, start = cpuSeconds();
      for (int round = 0; round < Math.max(shuffles, 1); round++) {
        if (shuffles > 0) shuffleLabels(rows, random);
        auc = crossValidate(rows, words[1], Boolean.parseBoolean(words[2]), folds, random);
      }
      System.out.println((cpuSeconds() - start) + " " + auc);
    }
  }

  static double crossValidate(
      Instances rows, String name, boolean oversample, int folds, Random random) throws Exception {
    rows.randomize(random);
    rows.stratify(10);
    Evaluation evaluation = new Evaluation(rows);
    for (int fold = 0; fold < folds; fold++) {
      Instances train = rows.trainCV(10, fold, random);
      if (oversample) balance(train, random);
      Classifier classifier = Classifier.forName("weka.classifiers." + name, null);
      classifier.buildClassifier(train);
      evaluation.evaluateModel(classifier, rows.testCV(10, fold));
    }
    return evaluation.areaUnderROC(0);
  }

  static void shuffleLabels(Instances rows, Random random) {
    double[] labels = rows.attributeToDoubleArray(rows.classIndex());
    rows.randomize(random);
    for (int row = 0; row < labels.length; row++) rows.instance(row).setClassValue(labels[row]);
  }

  static void balance(Instances train, Random random) {
    int[] sizes = train.attributeStats(train.classIndex()).nominalCounts;
    int rare = sizes[0] < sizes[1] ? 0 : 1, original = train.numInstances();
    while (train.numInstances() < 2 * sizes[1 - rare]) {
      int row = random.nextInt(original);
      if (train.instance(row).classValue() == rare) train.add(train.instance(row));
    }
  }

  static double cpuSeconds() {
    return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() / 1e9;
  }
}
