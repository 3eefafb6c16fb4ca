// Answers each line of a file, as probe.c describes. Some calls are made on Node's other threads.
const fs = require("fs");

const answers = {
  read: async (name) => (await fs.promises.readFile(name, "utf8")).trim(),
  exists: (name) => fs.existsSync(name),
  executable: (name) => fs.promises.access(name, fs.constants.X_OK).then(() => "yes"),
  list: (name) => fs.readdirSync(name).sort().join(),
  link: (name) => fs.promises.readlink(name),
  run: (name) => String(require("child_process").execFileSync(name)),
  variable: (name) => process.env[name],
};

async function main() {
  let text = "";
  for (const line of fs.readFileSync(process.argv[2], "utf8").trim().split("\n")) {
    const [question, name] = line.split(" ");
    try {
      text += `${await answers[question](name)};`;
    } catch {
      text += ";";
    }
  }
  console.log(JSON.stringify(text));
}

main();
