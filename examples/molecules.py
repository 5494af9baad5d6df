"""Audit a small graph network, a copy that leaks the atom index into its solubility, and that copy cured.

Usage: python examples/molecules.py delaney-processed.csv (the ESOL data of Delaney, 2004). It needs RDKit.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from rdkit import Chem
from rdkit.Chem import rdPartialCharges

import anyorder as ao

ELEMENTS = ["C", "N", "O", "S", "P", "F", "Cl", "Br", "I"]
WIDTH = 32
OUTPUTS = {
    "charges": ao.Equivariant(why="one per atom"),
    "solubility": ao.Invariant(why="of the whole molecule"),
}


def graph(molecule):
    atoms = [
        [*(a.GetSymbol() == name for name in ELEMENTS), a.GetIsAromatic(), a.GetTotalNumHs() / 2]
        for a in molecule.GetAtoms()
    ]
    bonds = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in molecule.GetBonds()]
    return {"atoms": np.array(atoms, dtype=float), "bonds": np.array(bonds, dtype=int).reshape(-1, 2)}


def charges_of(molecule):
    rdPartialCharges.ComputeGasteigerCharges(molecule)
    return [atom.GetDoubleProp("_GasteigerCharge") for atom in molecule.GetAtoms()]


def ridge(x, y):
    return np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ np.asarray(y))


class Network:
    """Two rounds of message passing with seeded weights, and two fitted heads."""

    def __init__(self, molecules, solubilities, *, leak):
        generator = np.random.default_rng(0)
        self.layers = [generator.normal(size=(2, n, WIDTH)) / n**0.5 for n in (len(ELEMENTS) + 2, WIDTH)]
        self.leak = leak
        states = [self.states(**graph(molecule)) for molecule in molecules]
        self.charge = ridge(np.concatenate(states), np.concatenate([charges_of(m) for m in molecules]))
        self.solubility = ridge(np.array([self.pooled(each) for each in states]), solubilities)

    def states(self, atoms, bonds):
        for own, neighbours in self.layers:
            messages = np.zeros_like(atoms)
            np.add.at(messages, bonds.ravel(), atoms[bonds[:, ::-1].ravel()])
            atoms = np.tanh(atoms @ own + messages @ neighbours)
        return atoms

    def pooled(self, states):
        return np.append((1 + self.leak * np.arange(len(states))) @ states, 1)

    def predict(self, atoms, bonds):
        states = self.states(atoms, bonds)
        return {"charges": states @ self.charge, "solubility": self.pooled(states) @ self.solubility}


def ranking(results):
    """Rounded, so that only more than rounding can reorder two molecules."""
    return sorted(results, key=lambda name: (-round(results[name]["solubility"], 6), name))


def fitted(path, leak, count):
    """The network, and the first molecules by name."""
    with Path(path).open(newline="") as file:
        rows = list(csv.DictReader(file))
    molecules = {row["smiles"].strip(): Chem.MolFromSmiles(row["smiles"].strip()) for row in rows}
    measured = {
        row["smiles"].strip(): float(row["measured log solubility in mols per litre"]) for row in rows
    }
    network = Network(molecules.values(), list(measured.values()), leak=leak)
    return network, {row["Compound ID"]: molecules[row["smiles"].strip()] for row in rows[:count]}


def audit(path, *, leak, count=12, seed=0):
    network, molecules = fitted(path, leak, count)
    return ao.audit(
        network.predict,
        cases={name: graph(molecule) for name, molecule in molecules.items()},
        inputs={"atoms": ao.Equivariant(), "bonds": ao.Indices()},
        outputs=OUTPUTS,
        downstream={"ranking": ao.Downstream(ranking, many=True)},
        seed=seed,
    )


def audit_cured(path, *, leak, count=12):
    """Content cannot order a graph's nodes, so RDKit's canonical ranks do."""
    network, molecules = fitted(path, leak, count)
    atoms = ao.Equivariant(reorder=Chem.RenumberAtoms, size=Chem.Mol.GetNumAtoms)

    @ao.order_proof(inputs=atoms, outputs=OUTPUTS, sort_key=Chem.CanonicalRankAtoms)
    def predict(molecule):
        return network.predict(**graph(molecule))

    return ao.audit(predict, cases=molecules, inputs=atoms, outputs=OUTPUTS)


if __name__ == "__main__":
    for leak in (0, 0.05):
        print(audit(sys.argv[1], leak=leak), end="\n\n")
    print(audit_cured(sys.argv[1], leak=0.05))
